// The CPU device's cuLaunchKernel: runs a grid's blocks on all cores, and returns when they have ended.
#pragma once

int launch_on_cpu(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                  unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream, void** parameters,
                  void** extra);
