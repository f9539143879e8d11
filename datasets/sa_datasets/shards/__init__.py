"""The shard format: HDF5 that h5py can slice, and that our reader checks and reads directly."""

from sa_datasets.shards.encoding import EncodedSample, encode_sample
from sa_datasets.shards.reader import Shard
from sa_datasets.shards.writer import ShardWriter

__all__ = ["EncodedSample", "Shard", "ShardWriter", "encode_sample"]
