# Training on an NVIDIA GPU. Later versions of cuDNN lack GPUs before Turing, such as the V100.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - ml-dtypes<0.7 # 0.7 takes half a second longer to import, in every worker
      - numpy>=2.4,<2.5
      - nvidia-cudnn-cu12==9.10.2.21
      - nvidia-ml-py
      - tensorflow[and-cuda]>=2.22,<2.23
      - tqdm
