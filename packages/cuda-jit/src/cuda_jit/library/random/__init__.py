"""The xoroshiro128+ generator. `cuda.random` has its public names."""
