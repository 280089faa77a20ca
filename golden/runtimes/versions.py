"""The versions of installed packages, some of which go by several names."""

from functools import cache
from importlib import metadata


@cache
def installed_version(distribution: str) -> str:
    """Its own, or that of a build with the same module: onnxruntime-gpu, or a nightly one."""
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        builds = metadata.packages_distributions().get(distribution.replace("-", "_"))
        return metadata.version(builds[0] if builds else distribution)
