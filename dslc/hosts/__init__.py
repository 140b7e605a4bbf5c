"""Runs generated rewriters on another program's own IR. docs/hosts.md explains how."""

from dslc.hosts.editor import Editor
from dslc.hosts.host import Form, Host, New, Unknown
from dslc.hosts.trees import TreeHost

__all__ = ["Editor", "Form", "Host", "New", "TreeHost", "Unknown"]
