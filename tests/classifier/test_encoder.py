import ast
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from routelings import classifier
from routelings.classifier.encoder import DIMENSIONS, MAX_TOKENS, SentenceEncoder
from routelings.models.local.store import ensure_encoder_files

PACKAGE_DIRECTORY = Path(classifier.__file__).parent


@pytest.fixture(scope="module")
def encoder():
    return SentenceEncoder(*ensure_encoder_files())


@pytest.mark.slow
def test_vector_does_not_depend_on_other_texts(encoder):
    texts = ["jokes", "a much longer text, for which a batch would pad the short one", "", "\ud800"]
    vectors = encoder.encode_texts(texts)
    assert np.array_equal(vectors, [encoder.encode_text(text) for text in texts])
    assert np.array_equal(vectors[0], encoder.encode_texts(["refunds", "jokes"])[1])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.slow
def test_no_texts_give_an_empty_matrix(encoder):
    assert encoder.encode_texts([]).shape == (0, DIMENSIONS)


@pytest.mark.slow
def test_tokens_after_the_limit_are_ignored(encoder):
    longest = "word " * (MAX_TOKENS - 2)
    assert encoder.fits_context(longest)
    assert not encoder.fits_context(f"{longest} refund")
    assert np.array_equal(encoder.encode_text(longest), encoder.encode_text(f"{longest} refund"))


def test_package_has_python_3_11_syntax():
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        ast.parse(path.read_text(encoding="utf-8"), path, feature_version=(3, 11))


@pytest.mark.slow
def test_copy_of_the_package_works_without_routelings(encoder, tmp_path):
    shutil.copytree(PACKAGE_DIRECTORY, tmp_path / "exported")
    code = """
import importlib, pathlib, pkgutil, sys
sys.modules["routelings"] = None
for module in pkgutil.walk_packages(["exported"], "exported."):
    importlib.import_module(module.name)
from exported.encoder import SentenceEncoder
print(SentenceEncoder(*map(pathlib.Path, sys.argv[1:])).encode_text("refund").tolist())
"""
    command = [sys.executable, "-c", code, *ensure_encoder_files()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.strip() == str(encoder.encode_text("refund").tolist()), result.stderr
