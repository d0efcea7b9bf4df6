"""The one reader of HTCondor's configuration."""

from condor_dedicated.condor.config.syntax import Setting, split_list, split_paths

__all__ = ["Setting", "split_list", "split_paths"]
