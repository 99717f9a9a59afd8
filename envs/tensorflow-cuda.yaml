# Training on an NVIDIA GPU.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - numpy>=2.4,<2.5
      - nvidia-ml-py
      - tensorflow[and-cuda]>=2.22,<2.23
