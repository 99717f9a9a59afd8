# What each preset puts in place of a null.
smoke:
  replicates: 1
  kernel: { sizes: [256], seconds: 0.05 }
  training: { models: [cnn], epochs: 2, steps: 4 }
  records: { size: 2MB, gzip_size: 1MB, examples: 1000, seconds: 0.05 }
quick:
  replicates: 5
  kernel: { sizes: [256, 2048, 10000], seconds: 0.3 }
  training: { models: [cnn, mlp], epochs: 2, steps: 32 }
  records: { size: 200MB, gzip_size: 20MB, examples: 60000, seconds: 0.5 }
full:
  replicates: 7
  kernel: { sizes: [256, 512, 1024, 2048, 4096, 10000], seconds: 1 }
  training: { models: [cnn, mlp], epochs: 4, steps: all }
  records: { size: 2GB, gzip_size: 2GB, examples: 60000, seconds: 3 }
