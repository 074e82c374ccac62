//! PTX for warpsim: parser, typed instructions, control-flow and data-flow analyses.
