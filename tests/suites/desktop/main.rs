//! Smolder among the real parts of a current desktop. `./dev desktop-check` runs this suite.
