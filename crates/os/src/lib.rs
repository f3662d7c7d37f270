//! Safe wrappers for the few system calls that Campion needs.
