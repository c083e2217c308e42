"""Licence parsing and the policy that admits documents."""
