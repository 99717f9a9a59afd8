# yaml-language-server: $schema=docs/config.schema.json
# Every setting, with its default. To change one, put it in a config.yaml in your work directory,
# or pass `--set KEY=VALUE`. The preset fills in a null where a comment gives its values.
# Written by tools/write_settings.py.

label: null # the machine's name in the results; by default its host name
preset: quick # smoke, quick or full
seed: 0 # for the held-out split, the random images, the weights and the data order
# which of job, kernel, training, inference, pipeline, records, disk, limits to measure; by
# default all. The others keep their valid results
studies: null
devices: [cpu, gpu] # cpu alone also leaves out the GPU's rows and environments
# rounds, each in fresh processes; an interval needs 2
# smoke 1; quick 4; full 5
replicates: null
# the most further rounds where an interval is wide; 0 if you set replicates
# smoke 0; quick 6; full 3
extra_replicates: null
# seconds after which one replicate of a case fails
# smoke 600; quick 1800; full 14400
timeout: null
# the most seconds to wait for another program's burst of work to end
# smoke 0; quick 10; full 30
wait_for_quiet: null
again: false # measure the chosen studies even if their results are valid

data:
  # sample (5,000 MNIST digits), tfds, idx, npz, csv, or a folder of images
  # smoke sample; quick sample; full tfds
  source: null
  path: null # the source's file or folder, or the TFDS data directory
  # the TFDS data set, or one of several in a folder, such as EMNIST's letters
  # smoke mnist; quick mnist; full mnist
  name: null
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
  # how long a replicate times each case
  # smoke 0.3; quick 0.7; full 6
  seconds: null
  # a script gets no further round that would end later
  # smoke 120; quick 150; full 1800
  most_seconds: null

kernel:
  # sides of the square float32 images
  # smoke [256]; quick [256, 2048]; full [256, 512, 1024, 2048, 4096, 10000]
  sizes: null
  # 28×28 uint8 images in the batch; 0 for no batch
  # smoke 100; quick 60000; full 60000
  digits: null
  # also OpenCV, and those that only show how the tuned kernel came about
  # smoke true; quick false; full true
  all_variants: null
  # how long a replicate repeats each case
  # smoke 0.02; quick 0.15; full 0.4
  seconds: null

training:
  # cnn, mlp, transformer, resnet, resnet50, or your own as file.py:function; resnet@gpu is on GPUs
  # only
  # smoke [cnn]; quick [cnn, transformer, resnet@gpu, resnet50@gpu]; full [cnn, mlp, transformer,
  # resnet@gpu, resnet50@gpu]
  models: null
  # eager, graph, xla; also with @gpu
  # smoke [eager, graph]; quick [eager, graph, xla@gpu]; full [eager, graph, xla]
  modes: null
  # 2 or more; the accuracy is taken after each
  # smoke 2; quick 2; full 2
  epochs: null
  # steps an epoch at the first batch size, or all for the whole training split
  # smoke 4; quick 32; full 32
  steps: null
  # the first values of this and the next two go together; each further one is tried alone
  # smoke [128]; quick [128]; full [128, 32, 512]
  batch_size: null
  # one or more; eager mode always has 1
  # smoke [1]; quick [1]; full [1, 16]
  steps_per_execution: null
  # float32, mixed_float16, mixed_bfloat16; the CPU always has float32
  # smoke [float32]; quick [float32]; full [float32, mixed_float16]
  precision: null
  # also the transformer in eager mode, where other models show what that mode costs
  # smoke true; quick false; full true
  all_variants: null
  # a replicate trains on after the last epoch, until it has timed this long
  # smoke 0.02; quick 0.5; full 1
  seconds: null
  # what is tried against the defaults: onednn, threads, precision; [] for nothing
  # smoke []; quick [onednn, threads, precision]; full [onednn, threads, precision]
  tuning: null
  target_accuracy: 0.9 # the report gives the time to reach it
  # add the 12-epoch experiment, which needs all of MNIST
  # smoke false; quick false; full true
  classic: null
  # Keras's back ends: tensorflow, jax, torch
  # smoke [tensorflow]; quick [tensorflow]; full [tensorflow, jax, torch]
  backends: null
  resnet50_batch: 64 # resnet50 takes this in place of any larger batch_size

inference:
  # as in training.models
  # smoke [mlp]; quick [cnn]; full [cnn, mlp, transformer, resnet50@gpu]
  models: null
  # of the batches that are timed beside one example
  # smoke 8; quick 64; full 64
  batch_size: null
  # the fewest that are timed of one example; a 99th percentile needs 100
  # smoke 3; quick 100; full 200
  calls: null
  # how long a replicate repeats each case
  # smoke 0.02; quick 0.2; full 0.4
  seconds: null

pipeline:
  # numbers of rows that a function is mapped over
  # smoke [10]; quick [1000]; full [100, 1000]
  rows: null
  # how many records are read
  # smoke 500; quick 10000; full 60000
  records: null
  # shard counts to try besides 10, with all_variants
  # smoke [1]; quick [1, 100]; full [1, 4, 100, 1000]
  shards: null
  # whose training step the input is compared with: cnn, mlp
  # smoke [mlp]; quick [mlp]; full [cnn, mlp]
  models: null
  # also the other thread counts, layouts and shuffles; your own work always gets them
  # smoke true; quick false; full true
  all_variants: null
  # how long a replicate repeats each case
  # smoke 0.02; quick 0.2; full 0.6
  seconds: null
  function: null # your own map function, as file.py:function
  # what that function takes: a float32 or uint8 tensor, pairs of image and label, or the records of
  # your files
  input: float32
  input_shape: null # of one such tensor or image. float32 needs it; otherwise it is [28, 28, 1]
  files: null # a glob or folder of your own TFRecords

records:
  # of the file that is split; it needs twice this on disk and in free memory
  # smoke 2MB; quick 50MB; full 500MB
  size: null
  # of the file that is split into gzip shards
  # smoke 1MB; quick 10MB; full 50MB
  gzip_size: null
  # how many Examples are created
  # smoke 1000; quick 60000; full 60000
  examples: null
  # also the other recipes, gzip, and creating Examples
  # smoke true; quick false; full true
  all_variants: null
  # a replicate repeats each case until it has taken this long
  # smoke 0.05; quick 0.2; full 1
  seconds: null

disk:
  folder: null # on the disk to measure, in place of the work directory. Its own files are read too
  # of the shards that are written and read
  # smoke 8MB; quick 256MB; full 2GB
  size: null
  file_size: 100kB # of each small file, such as a photo
  # how long a replicate repeats each case
  # smoke 0.03; quick 0.2; full 1
  seconds: null

limits:
  # of the array that is copied; well above the last cache
  # smoke 64MB; quick 256MB; full 1GB
  size: null
  # how long a replicate repeats each case
  # smoke 0.05; quick 0.2; full 1
  seconds: null
  # seconds of unbroken load on each device, once; 0 for none
  # smoke 0; quick 0; full 60
  sustained: null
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
  # minutes for a timed job
  # smoke 15; quick 60; full 1440
  time: null
  # for a timed job, such as 16GB
  # smoke 3GiB; quick 6GiB; full 24GiB
  memory: null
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
