# Training on an NVIDIA GPU.
channels:
  - conda-forge
dependencies:
  - python=3.12.15
  - pip
  - pip:
      - numpy>=2.4,<2.5
      - tensorflow[and-cuda]>=2.22,<2.23
