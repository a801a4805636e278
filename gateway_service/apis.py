"""The APIs that the gateway serves."""

import importlib
import pkgutil

from gateway_service import sns, sqs
from gateway_service.sns.api import SNS
from gateway_service.sqs.api import SQS
from gateway_service.sts import STS

__all__ = ["APIS", "SNS", "SQS"]

APIS = (SQS, SNS, STS)

# Importing a module adds its actions to their API.
for package in (sqs, sns):
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
