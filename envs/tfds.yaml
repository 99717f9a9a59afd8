# The tfds source.
channels:
  - conda-forge
dependencies:
  - python=3.12.15
  - pip
  - pip:
      - importlib-resources
      - numpy>=2.4,<2.5
      - pillow
      - tensorflow-cpu>=2.22,<2.23
      - tensorflow-datasets>=4.9.10,<5
