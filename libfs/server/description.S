/* Carries a server's server.toml in its program, as an ELF note that only the host reads. */
    .section .note.baklava, "a", @note
    .balign 4
    .long 8, 2f - 1f, 3
    .asciz "Baklava"
1:  .incbin "server.toml"
2:  .balign 4

    .section .note.GNU-stack, "", @progbits
