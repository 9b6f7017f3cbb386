"""What the file tools are built on: decoding, editing and listing files. No tool is here."""
