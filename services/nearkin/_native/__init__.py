"""The native core. __init__.pyi describes it."""

from nearkin._native.core import *  # noqa: F403
