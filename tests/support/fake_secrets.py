"""Made-up secrets, assembled at run time so that no scanner finds one in the repository."""

import base64
import string
from random import Random

ALPHANUMERIC = string.ascii_letters + string.digits


def generate_token(length, alphabet=ALPHANUMERIC):
    return "".join(Random(length).choices(alphabet, k=length))


def encode_segment(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


FAKE_SECRETS = {
    "aws": "AK" + "IA" + generate_token(16, string.ascii_uppercase + "234567"),
    "github": "gh" + "p_" + generate_token(36),
    "github_fine_grained": "github" + "_pat_" + generate_token(22) + "_" + generate_token(59),
    "gitlab": "gl" + "pat-" + generate_token(20),
    "stripe": "sk" + "_live_" + generate_token(99),
    "stripe_test": "sk" + "_test_" + generate_token(24),
    "stripe_webhook": "wh" + "sec_" + generate_token(32),
    "slack": "xo" + "xb-" + "1234567890-1234567890-" + generate_token(24),
    "sendgrid": "S" + "G." + generate_token(22) + "." + generate_token(43),
    "npm": "np" + "m_" + generate_token(36),
    "openai": "s" + "k-proj-" + generate_token(60),
    "jwt": ".".join([encode_segment('{"alg":"HS256"}'), encode_segment('{"sub":"42"}'), generate_token(43)]),
}
