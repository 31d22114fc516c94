//! Whole-system tests of vsockv, and the rig that they run on.
