"""`pack`: turns a folder of images or a table into shuffled shards. `packing` is the way in."""
