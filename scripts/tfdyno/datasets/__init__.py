"""Sources of labelled images, and the shard folders made from them."""
