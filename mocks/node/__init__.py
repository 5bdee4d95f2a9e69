"""The fake kernel view and the runtime hook of a GPU node."""
