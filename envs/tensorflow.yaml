# Training on the CPU.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - numpy>=2.4,<2.5
      - tensorflow-cpu>=2.22,<2.23; platform_machine == 'x86_64'
      - tensorflow>=2.22,<2.23; platform_machine != 'x86_64'
