"""Opens the pickle of a Program of release 0.1.0, whose IR was LLVM's text."""

from typing import NoReturn

from cuda_codegen.variants import program


class Program(program.Program):
    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        vars(self).pop("module", None)

    @property
    def module(self) -> NoReturn:
        raise ValueError(
            f"The Program of {self.entry} is from cuda-codegen 0.1.0, whose IR this release cannot build: "
            "make it again with Source.lower_kernel"
        )


class _Dropped:
    """A part of the parsed IR, which such a pickle holds if a variant was built from the Program."""

    def __new__(cls, *fields: object) -> "_Dropped":
        return super().__new__(cls)

    def __setstate__(self, state: object) -> None:
        pass


Declaration = Effect = Function = Instruction = Module = _Dropped
