"""The actions of SQS."""
