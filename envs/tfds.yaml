# The tfds source.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - importlib-resources
      - numpy>=2.4,<2.5
      - pillow
      - tensorflow-cpu>=2.22,<2.23; platform_machine == 'x86_64'
      - tensorflow>=2.22,<2.23; platform_machine != 'x86_64'
      - tensorflow-datasets>=4.9.10,<5
