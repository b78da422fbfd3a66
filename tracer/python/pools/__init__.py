"""Lists of like lists, dicts, objects or arrays, whose items keep their identity in buffers.

A `Pool` holds many mutable objects of one kind, with a column for each of their fields. An object
in it is known by its *handle*, which is its position. A list of them is a buffer of handles
(`Members`), and a single one is a `Reference`, so two names for an object see each other's writes.
An object that the function has made is *moved* to a pool when it is put in such a list.

Whatever a pool cannot do exactly restarts the trace without any.
"""
