site_name: cuda-jit
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
nav:
  - Overview: index.md
  - Using it:
      - Writing kernels: kernels.md
      - The kernel language: language.md
      - Numeric Python: numeric.md
      - Mathematics: math.md
      - Memory and streams: memory.md
      - Computing with device arrays: arrays.md
      - Collectives: collectives.md
      - Tiles: tiles.md
      - Algorithms: algorithms.md
      - Random numbers, reductions, ufuncs: library.md
      - Gradients: gradients.md
      - Moving from numba.cuda: migration.md
      - Other libraries and Dask: interop.md
      - PyTorch: pytorch.md
  - Speed:
      - Performance: performance.md
      - Schedules: schedules.md
      - Timing and tuning: tuning.md
      - The disk cache: cache.md
  - Finding faults:
      - Errors and limits: errors.md
      - The checker: checking.md
      - Debuggers and profilers: debugging.md
  - The compiler:
      - Toolkit: toolkit.md
      - Saved kernels: artifacts.md
      - Architecture: architecture.md
      - How it is tested: testing.md
  - Reference:
      - Settings: settings.md
      - API: api.md
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [packages/cuda-jit/src, packages/cuda-codegen/src, packages/cuda-dispatch/src, packages/cuda-driver/src]
          options:
            preload_modules: [cuda_codegen, cuda_dispatch, cuda_driver]  # cuda_jit.cuda offers their names
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            filters: ["!^_"]
