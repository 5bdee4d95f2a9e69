"""The software under test. Only this package knows its charts, labels and object names."""
