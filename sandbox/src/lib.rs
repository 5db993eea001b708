//! Strict local stand-ins for notification providers.
