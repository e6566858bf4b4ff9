// stub.rs describes this code. cltop never runs it, so it is data here.
.pushsection .rodata.cltop_stub, "a"
.globl cltop_stub, cltop_stub_layout
.hidden cltop_stub, cltop_stub_layout

.p2align 3
// start_thread. The stack pointer is at a Request, which rbp then holds.
cltop_stub:
    pushfq
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbx, rbp
    push \register
    .endr
    lea rbp, [rsp + 12 * 8]
    lea rsi, [rbp + {blocked_signals}]
    lea rdx, [rbp + {own_signal_mask}]
    mov edi, {SIG_SETMASK}
    mov r10d, 8
    mov eax, {SYS_rt_sigprocmask}
    syscall

    mov esi, {stack_bytes}
    call .Lmap
    js .Lunblock
    lea rsp, [rax + {stack_bytes} - {frame_bytes}]
    cld
    mov eax, {saved_state}
    xor edx, edx
    xsave64 [rsp]
    call [rbp + {errno_location}]
    mov ebx, [rax]

    mov rsi, [rbp + {payload_bytes}]
    test rsi, rsi
    jz .Lcreate
    call .Lmap
    js .Lrestore
    mov [rbp + {argument}], rax
    cmp qword ptr [rax], 0
    je .Lunmap
.Lcreate:
    lea rdi, [rsp + {attributes}]
    call [rbp + {pthread_attr_init}]
    lea rdi, [rsp + {attributes}]
    lea rsi, [rsp + {default_stack_bytes}]
    call [rbp + {pthread_attr_getstacksize}]
    lea rdi, [rsp + {attributes}]
    mov rsi, [rsp + {default_stack_bytes}]
    add rsi, {extra_stack_bytes}
    call [rbp + {pthread_attr_setstacksize}]
    lea rdi, [rsp + {new_thread}]
    lea rsi, [rsp + {attributes}]
    mov rdx, [rbp + {function}]
    mov rcx, [rbp + {argument}]
    call [rbp + {pthread_create}]
    mov [rbp + {request_error}], rax
    test eax, eax
    jz .Lrestore
.Lunmap:
    // Without a payload the length is 0, and the call does nothing.
    mov rdi, [rbp + {argument}]
    mov rsi, [rbp + {payload_bytes}]
    mov eax, {SYS_munmap}
    syscall

.Lrestore:
    call [rbp + {errno_location}]
    mov [rax], ebx
    mov eax, {saved_state}
    xor edx, edx
    xrstor64 [rsp]
    lea rdi, [rsp + {frame_bytes} - {stack_bytes}]
    lea rsp, [rbp - 12 * 8]
    mov esi, {stack_bytes}
    mov eax, {SYS_munmap}
    syscall
.Lunblock:
    lea rsi, [rbp + {own_signal_mask}]
    xor edx, edx
    mov edi, {SIG_SETMASK}
    mov r10d, 8
    mov eax, {SYS_rt_sigprocmask}
    syscall
.Lafter_unblocking:
    .irp register, rbp, rbx, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    pop \register
    .endr
    popfq
    ret {above_return_address}

// Maps rsi bytes. A failure sets the sign flag, and is the request's error.
.Lmap:
    xor edi, edi
    mov edx, {read_write}
    mov r10d, {private_anonymous}
    or r8, -1
    xor r9d, r9d
    mov eax, {SYS_mmap}
    syscall
.Lafter_mapping:
    mov [rbp + {request_error}], rax
    test rax, rax
    ret

// load(payload). rbx is the payload, rbp the descriptor, and r12 the library or an error.
.Lload:
    push rbx
    push rbp
    push r12
    mov rbx, rdi
    // pthread_self()
    mov rdi, fs:[0x10]
    call [rbx + {pthread_detach}]
    lea rdi, [rbx + {name}]
    mov esi, [rbx + {create_flags}]
    mov edx, 0700
    mov eax, [rbx + {create_call}]
    syscall
    test rax, rax
    js .Lfail
    mov ebp, eax
    lea rdi, [rbx + {last_digit}]
    mov ecx, 10
.Lnext_digit:
    xor edx, edx
    div ecx
    add dl, '0'
    mov [rdi], dl
    dec rdi
    test eax, eax
    jnz .Lnext_digit

    mov edi, ebp
    lea rsi, [rbx + {image}]
    mov rdx, [rbx + {image_bytes}]
    mov eax, {SYS_write}
    syscall
    mov r12, -{ENOSPC}
    cmp rax, rdx
    jne .Lclose
    lea rdi, [rbx + {descriptor_path}]
    cmp dword ptr [rbx + {create_call}], {SYS_open}
    jne .Lopen_library
    lea rdi, [rbx + {name}]
.Lopen_library:
    mov esi, {RTLD_NOW}
    call [rbx + {dlopen}]
    mov r12, rax
.Lclose:
    mov edi, ebp
    mov eax, {SYS_close}
    syscall
    cmp dword ptr [rbx + {create_call}], {SYS_open}
    jne .Lcheck
    lea rdi, [rbx + {name}]
    mov eax, {SYS_unlink}
    syscall
.Lcheck:
    mov rax, r12
    test rax, rax
    js .Lfail
    jnz .Lloaded
    call [rbx + {dlerror}]
.Lfail:
    mov [rbx + {payload_error}], rax
    xor edi, edi
    xor esi, esi
    lea rdx, [rbx + {error_stays}]
    xor r10d, r10d
    mov eax, {SYS_clock_nanosleep}
    syscall
    lea rdx, [rip + .Lreturn]
    jmp .Lleave
.Lloaded:
    // A library's handle is its link_map, which begins with its bias.
    mov rdx, [rax]
    add rdx, [rbx + {entry}]
.Lleave:
    mov r8, [rbx + {token}]
    mov rdi, rbx
    mov rsi, [rbx]
    mov eax, {SYS_munmap}
    syscall
    mov rdi, r8
    pop r12
    pop rbp
    pop rbx
    jmp rdx
.Lreturn:
    ret
// ptrace writes whole words.
.p2align 3
.Lend:

cltop_stub_layout:
    .quad .Lafter_mapping - cltop_stub
    .quad .Lafter_unblocking - cltop_stub
    .quad .Lload - cltop_stub
    .quad .Lend - cltop_stub
.popsection
