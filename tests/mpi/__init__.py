"""Tests of libkernweld_mpi, from C, the command and Python."""
