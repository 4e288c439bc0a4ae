"""Whether a real model gets the answers right: BFCL, HotpotQA, and questions over folders."""
