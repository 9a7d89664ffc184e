site_name: cuda-jit
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
nav:
  - Start:
      - Overview and installing: index.md
      - Tutorial: tutorial.md
      - Moving from numba.cuda: migration.md
      - When to choose it: choosing.md
  - In a kernel:
      - Writing kernels: kernels.md
      - The kernel language: language.md
      - NumPy in kernels: numeric.md
      - Structs: structs.md
      - Mathematics: math.md
      - Collectives: collectives.md
      - Tiles: tiles.md
  - On the host:
      - Devices, memory and streams: memory.md
      - Computing with device arrays: arrays.md
      - Algorithms: algorithms.md
      - Random numbers, reductions, ufuncs: library.md
      - Gradients: gradients.md
      - PyTorch: pytorch.md
      - Other libraries, graphs, clusters: interop.md
      - The CPU device: cpu.md
  - Speed:
      - Timing and tuning: tuning.md
      - Performance: performance.md
      - Schedules: schedules.md
      - The disk cache: cache.md
  - Finding faults:
      - Errors and limits: errors.md
      - The checker: checking.md
      - Debuggers and profilers: debugging.md
  - For libraries:
      - Compiling and linking: toolkit.md
      - Saved kernels: artifacts.md
      - Extending the compiler: extending.md
  - Reference:
      - Settings: settings.md
      - Platforms: platforms.md
      - API of cuda-jit: api.md
      - API of the other packages: api-packages.md
  - Inside:
      - Architecture: architecture.md
      - How each feature is built: internals.md
      - How it is tested: testing.md
validation:
  anchors: warn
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
