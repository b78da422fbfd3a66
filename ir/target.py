"""The processor that code is compiled for, as cost models and the code generator see it."""

from __future__ import annotations

from .support.records import record


@record
class Target:
    """Caches are in bytes. They may decide in which order work is done, but never its rounding.

    The number of threads is left out, since the same code must serve any number.
    """

    triple: str
    cpu: str
    features: str
    first_cache: int = 2**15
    second_cache: int = 2**19
    last_cache: int = 2**23

    @property
    def platform(self) -> str:
        """The operating system and the architecture, such as `macos-aarch64`."""
        architecture, _, system, *_ = *self.triple.split("-"), "", ""
        system = "macos" if system.startswith(("darwin", "macos")) else system
        return f"{system}-{'aarch64' if architecture == 'arm64' else architecture}"

    @property
    def vector_bits(self) -> int:
        return 512 if "+avx512bw" in self.features else 256 if "+avx2" in self.features else 128

    @property
    def vector_registers(self) -> int:
        return 32 if self.vector_bits == 512 or not self.triple.startswith("x86") else 16

    @property
    def has_mask_registers(self) -> bool:
        return self.vector_bits == 512

    @property
    def has_multiply_add(self) -> bool:
        return "+fma" in self.features or not self.triple.startswith("x86")
