/* The module for 32-bit programs, whose loader would complain of one that it cannot load. */
unsigned la_version(unsigned offered) {
    (void)offered;
    return 0;
}
