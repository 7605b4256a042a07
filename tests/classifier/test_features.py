import numpy as np
import pytest
from routelings.classifier.artifact import hash_row
from routelings.classifier.features import FIRST_SUBJECT_HASH, compute_tfidf, count_ngrams, hash_word, tokenize_text


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Can't PAY_now!", ["can", "'", "t", "pay", "_", "now", "!"]),
        ("ＶＰＮ坏了", ["vpn", "坏", "了"]),
        ("मेरा खाता", ["मेरा", "खाता"]),
        ("a\ud800b", ["a", "b"]),
    ],
)
def test_tokenize_text(text, tokens):
    assert tokenize_text(text) == tokens


def test_hashes_of_stored_artifacts_do_not_change():
    assert hash_word("123456789") == 0xCBF43926 & 0x3FFFFF  # the check value of CRC-32
    assert len(count_ngrams("refund", include_subject=False)[0]) == 1 + 7 + 6 + 5 + 4


def test_subject_hashes_come_from_the_first_line_only():
    def get_subject_hashes(text):
        hashes, _ = count_ngrams(text, include_subject=True)
        return hashes[hashes >= FIRST_SUBJECT_HASH].tolist()

    assert get_subject_hashes("Printer is offline\nSince Monday") == get_subject_hashes("Printer is offline")
    assert get_subject_hashes("Hi,\nprinter is offline") != get_subject_hashes("Hi,")


def test_unknown_ngrams_reduce_the_known_values():
    vocabulary, _ = count_ngrams("refund", include_subject=False)

    def compute_squared_length(text):
        ngrams = count_ngrams(text, include_subject=False)
        _, values = compute_tfidf(*ngrams, vocabulary, np.ones(len(vocabulary), np.float32), 1.0)
        return values @ values

    assert compute_squared_length("refund") == pytest.approx(2)
    assert 0 < compute_squared_length("refund xylophonist") < 1
    assert compute_squared_length("") == 0


def test_row_hash_ignores_formatting_addresses_and_long_numbers():
    assert hash_row("Order 123-4567, mail a@x.example!") == hash_row("order 7654321 mail  b.c@y.example")
    assert hash_row("option 1") != hash_row("option 2")
    assert hash_row("?") != hash_row("!")
