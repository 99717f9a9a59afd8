# The CUDA kernels. numba-cuda cannot compile with NumPy 2.5.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - isal
      - numba>=0.68,<0.69
      - numba-cuda[cu12]>=0.30,<0.31
      - numpy>=2.4,<2.5
      - protobuf
