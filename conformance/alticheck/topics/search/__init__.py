"""Search, replace and the design hierarchy.

`driver` and `hierarchy` make the calls and read the replies. `designs` and `bulk` build the files to run them on.
"""
