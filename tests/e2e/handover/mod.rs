//! Hand-over: drainguard moves the work off a pod, so that a blocked drain ends by itself.

mod access;
