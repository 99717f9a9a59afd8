# Whatever uses TensorFlow on the CPU. Numba, isal and protobuf are for tfdyno's record tools.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - isal
      - ml-dtypes<0.7 # 0.7 takes half a second longer to import, in every worker
      - numba>=0.68,<0.69
      - numpy>=2.4,<2.5
      - nvidia-ml-py
      - protobuf
      - tensorflow-cpu>=2.22,<2.23; platform_machine == 'x86_64'
      - tensorflow>=2.22,<2.23; platform_machine != 'x86_64'
      - tqdm
