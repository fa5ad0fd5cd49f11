"""Tests of what is installed and packaged, made from the build that the other tests use."""
