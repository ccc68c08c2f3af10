"""Tokens for Amazon MSK, signed with the process's AWS credentials."""

import importlib.util
import logging
import os
import re

from headrace.stream.errors import UsageError
from headrace.stream.transport.kafka.errors import TryAgain
from headrace.stream.transport.kafka.tokens.cache import Token, TokenCache

_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com\b")


def tokens(broker: str) -> TokenCache:
    if not importlib.util.find_spec("aws_msk_iam_sasl_signer"):
        raise UsageError(
            "AWS_MSK_IAM needs aws-msk-iam-sasl-signer-python: install headrace's msk extra"
        )
    named = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if not (region := found[1] if (found := _HOST.search(broker)) else named):
        raise UsageError(f"AWS_MSK_IAM cannot tell the region of {broker}: set AWS_REGION")
    # Its debug log has the session token and the signature.
    logging.getLogger("botocore").setLevel(logging.WARNING)
    return TokenCache(lambda: _issue(region))


def _issue(region: str) -> Token:
    from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        value, expires_ms = generate_auth_token(region)
    # The signer's ways to say that it found none. A machine's role can be out of reach for a while.
    except (AttributeError, ValueError):
        raise TryAgain(
            "AWS_MSK_IAM finds no AWS credentials. Give the machine or pod a role, or set "
            "AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        ) from None
    # botocore raises the last two for an unreadable file or program, and for expired credentials.
    except (BotoCoreError, ClientError, OSError, RuntimeError) as error:
        raise TryAgain(f"AWS_MSK_IAM cannot get AWS credentials: {error}") from None
    return Token(value, expires_ms / 1000)
