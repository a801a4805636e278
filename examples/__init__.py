"""Small, real applications that use Postroom through its public interfaces."""
