# The kernel study on the CPU, with OpenCV as its outside peer.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - numba>=0.68,<0.69
      - numpy>=2.4,<2.5
      - opencv-python-headless
