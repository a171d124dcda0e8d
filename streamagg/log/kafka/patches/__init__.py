"""Everything that relies on private parts of kafka-python, whose version is pinned for it.

These are subclasses, and changes to objects that we own. kafka-python's own modules and classes
stay as they are, because the user's other clients share them. See docs/developers/kafka-python.md.
"""
