# yaml-language-server: $schema=docs/config.schema.json
# Every setting, with its default. To change one, put it in a config.yaml in your work directory,
# or pass `--set KEY=VALUE`. Where a comment says (preset), the preset fills in a null.
# Written by tools/write_settings.py.

label: null # the machine's name in the results; by default its host name
preset: quick # smoke, quick or full
seed: 0 # for the held-out split, the random images, the weights and the data order
# which of job, kernel, training, inference, pipeline, records, disk, limits to measure; by
# default all. The others keep their valid results
studies: null
devices: [cpu, gpu] # cpu alone also leaves out the GPU's rows and environments
replicates: null # rounds, each in fresh processes; an interval needs 2 (preset)
# the most further rounds where an interval is wide; 0 if you set replicates (preset)
extra_replicates: null
timeout: null # seconds after which one replicate of a case fails (preset)
wait_for_quiet: null # the most seconds to wait for another program's burst of work to end (preset)
again: false # measure the chosen studies even if their results are valid

data:
  source: null # sample (5,000 MNIST digits), tfds, idx, npz, csv, or a folder of images (preset)
  path: null # the source's file or folder, or the TFDS data directory
  name: null # the TFDS data set, or one of several in a folder, such as EMNIST's letters (preset)
  label: null # a table's column of classes. For csv also first, last, or its number from 1
  image: null # for folder with a table as its path: the column of files
  size: 32 # for folder: the side of the square to which each image is cropped and resized
  skip_bad: false # for folder: go on without images that cannot be decoded

shards:
  count: 10 # files a split, unless one of the next two is set
  records: null # records a file
  size: null # the most a file holds before compression, such as 200MB
  assign: contiguous # or, with shards.count, round-robin or hash, as in tfdyno split
  compression: none # or gzip or zlib, for data/shards only, which TFDS then cannot open
  index: false # write a DALI index beside each uncompressed shard

preprocess:
  filter: smooth # the 3×3 mean; or none, to train on the images as they are

job:
  files: null # your own scripts, notebooks or .keras files
  module: null # a module to run in their place, as with python -m
  arguments: null # those of the script, as you would type them
  python: null # the Python that runs it; by default tfdyno's own
  directory: null # where a script's relative paths start; by default the work directory
  patch: false # also measure the best fixes together, on the whole script
  batch_size: 32 # of the synthetic input, for a model without a data set
  seconds: null # how long a replicate times each case (preset)
  most_seconds: null # a script gets no further round that would end later (preset)

kernel:
  sizes: null # sides of the square float32 images (preset)
  digits: null # 28×28 uint8 images in the batch; 0 for no batch (preset)
  all_variants: null # also those that only show how the tuned kernel came about (preset)
  seconds: null # how long a replicate repeats each case (preset)

training:
  # cnn, mlp, transformer, resnet, resnet50, or your own as file.py:function; resnet@gpu is on GPUs
  # only (preset)
  models: null
  modes: null # eager, graph, xla; also with @gpu (preset)
  epochs: null # 2 or more; the accuracy is taken after each (preset)
  steps: null # steps an epoch at the first batch size, or all for the whole training split (preset)
  # the first values of this and the next two go together; each further one is tried alone (preset)
  batch_size: null
  steps_per_execution: null # one or more; eager mode always has 1 (preset)
  precision: null # float32, mixed_float16, mixed_bfloat16; the CPU always has float32 (preset)
  # also the transformer in eager mode, where other models show what that mode costs (preset)
  all_variants: null
  seconds: null # a replicate trains on after the last epoch, until it has timed this long (preset)
  # what is tried against the defaults: onednn, threads, precision; [] for nothing (preset)
  tuning: null
  target_accuracy: 0.9 # the report gives the time to reach it
  classic: null # add the 12-epoch experiment, which needs all of MNIST (preset)
  backends: null # Keras's back ends: tensorflow, jax, torch (preset)
  resnet50_batch: 64 # resnet50 takes this in place of any larger batch_size

inference:
  models: null # as in training.models (preset)
  batch_size: null # of the batches that are timed beside one example (preset)
  calls: null # the fewest that are timed of one example; a 99th percentile needs 100 (preset)
  seconds: null # how long a replicate repeats each case (preset)

pipeline:
  rows: null # numbers of rows that a function is mapped over (preset)
  records: null # how many records are read (preset)
  shards: null # shard counts to try besides 10, with all_variants (preset)
  models: null # whose training step the input is compared with: cnn, mlp (preset)
  # also the other thread counts, layouts and shuffles; your own work always gets them (preset)
  all_variants: null
  seconds: null # how long a replicate repeats each case (preset)
  function: null # your own map function, as file.py:function
  # what that function takes: a float32 or uint8 tensor, pairs of image and label, or the records of
  # your files
  input: float32
  input_shape: null # of one such tensor or image. float32 needs it; otherwise it is [28, 28, 1]
  files: null # a glob or folder of your own TFRecords

records:
  size: null # of the file that is split; it needs twice this on disk and in free memory (preset)
  gzip_size: null # of the file that is split into gzip shards (preset)
  examples: null # how many Examples are created (preset)
  all_variants: null # also the other recipes, gzip, and creating Examples (preset)
  seconds: null # a replicate repeats each case until it has taken this long (preset)

disk:
  folder: null # on the disk to measure, in place of the work directory. Its own files are read too
  size: null # of the shards that are written and read (preset)
  file_size: 100kB # of each small file, such as a photo
  seconds: null # how long a replicate repeats each case (preset)

limits:
  size: null # of the array that is copied; well above the last cache (preset)
  seconds: null # how long a replicate repeats each case (preset)
  sustained: null # seconds of unbroken load on each device, once; 0 for none (preset)
  backends: [tensorflow] # tensorflow, or torch for a machine that lacks it

cluster:
  # where --profile slurm measures: a list such as [{partition: cpu}, {partition: gpu, gpus: 1}]. By
  # default it finds one or two
  targets: null
  partition: null # of the jobs that measure nothing, and of targets that name none
  account: null # to charge
  qos: null # as in Slurm's --qos
  reservation: null # to run in; only its nodes are measured
  patience: 30 # minutes for which a limit or a missing node may hold a job back
  gpu_type: null # as in --gpus=TYPE:1
  time: null # minutes for a timed job (preset)
  memory: null # for a timed job, such as 16GB (preset)
  exclusive: true # false where the site forbids exclusive jobs
  cores: 4 # of a timed job that is not exclusive
  # a folder on each node's own disk, by default $TMPDIR or /tmp. Variables such as $SLURM_TMPDIR
  # are read on the node
  scratch: null
  environments: null # the folder for conda and its environments; by default ~/.cache/tfdyno

reshard:
  files: null # a glob, folder or NAME@N of TFRecords, for tfdyno reshard
  name: records # the shards go to data/resharded/NAME/
  shards: 100 # how many to write
  jobs: 8 # each takes a group of the files
  compression: null # none, gzip or zlib; by default the input's
  shuffle: false # put all records in random order, across the jobs
  seed: 0 # of that order
  partial: false # go on although shards or subfolders are left out
  allow_duplicates: false # go on although some files repeat others
  mix_splits: false # pour splits such as train and test into one
  force: false # replace an earlier set that holds other records
