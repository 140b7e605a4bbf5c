from typing import BinaryIO

import click
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from tensor import optimize


@click.command()
@click.argument("source", type=click.Path(exists=True, dir_okay=False))
@click.argument("result", type=click.File("wb", atomic=True, lazy=True))
def main(source: str, result: BinaryIO) -> None:
    """Optimise the ONNX model SOURCE, and write it to RESULT."""
    try:
        model = onnx.load(source)
        onnx.checker.check_model(model)
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise click.ClickException(
            f"{source} is not a valid ONNX model: {error}"
        ) from None
    better = optimize(model)
    result.write(better.SerializeToString())
    click.echo(
        f"{len(model.graph.node)} nodes became {len(better.graph.node)}", err=True
    )


main()
