# The records and pipeline studies, which use both tfdyno's record tools and TensorFlow.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - isal
      - numba>=0.68,<0.69
      - numpy>=2.4,<2.5
      - protobuf
      - tensorflow-cpu>=2.22,<2.23; platform_machine == 'x86_64'
      - tensorflow>=2.22,<2.23; platform_machine != 'x86_64'
