"""Values as the input spells them to values as records hold them. What cannot be read becomes null."""
