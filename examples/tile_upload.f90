! Uploads one tile of a pinned matrix with libmemkind-hip.so. On ROCm 5.6 to 6.0, HIP alone misplaces it.
!
!   gfortran tile_upload.f90 $(pkg-config --libs memkind-hip) -L/opt/rocm/lib -lamdhip64
program tile_upload
    use, intrinsic :: iso_c_binding
    implicit none

    interface
        integer(c_int) function memkind_memcpy(dst, src, size) bind(c)
            import
            type(c_ptr), value :: dst, src
            integer(c_size_t), value :: size
        end function

        integer(c_int) function memkind_memcpy2d(dst, dst_pitch, src, src_pitch, width, height) bind(c)
            import
            type(c_ptr), value :: dst, src
            integer(c_size_t), value :: dst_pitch, src_pitch, width, height
        end function

        ! hipfort has these two as well.
        integer(c_int) function hipMalloc(address, size) bind(c, name="hipMalloc")
            import
            type(c_ptr), intent(out) :: address
            integer(c_size_t), value :: size
        end function

        integer(c_int) function hipHostMalloc(address, size, flags) bind(c, name="hipHostMalloc")
            import
            type(c_ptr), intent(out) :: address
            integer(c_size_t), value :: size
            integer(c_int), value :: flags
        end function
    end interface

    integer(c_size_t), parameter :: rows = 8, columns = 8, side = 3, item = c_sizeof(0_c_int)
    integer(c_int), pointer :: matrix(:, :)
    integer(c_int), target :: tile(side, side)
    type(c_ptr) :: pinned, gpu
    integer :: number

    call check(hipHostMalloc(pinned, rows * columns * item, 0))
    call check(hipMalloc(gpu, c_sizeof(tile)))
    call c_f_pointer(pinned, matrix, [rows, columns])
    matrix = reshape([(number, number = 1, size(matrix))], shape(matrix))

    ! What HIP calls a row is a column in Fortran: the pitches and the width are columns' lengths in bytes.
    call check(memkind_memcpy2d(gpu, side * item, c_loc(matrix(3, 2)), rows * item, side * item, side))

    call check(memkind_memcpy(c_loc(tile), gpu, c_sizeof(tile)))
    if (any(tile /= matrix(3:5, 2:4))) error stop "The tile is WRONG."
    print "(a)", "The tile is right."

contains

    subroutine check(status)
        integer(c_int), intent(in) :: status
        if (status == 0) return
        print "(a, i0)", "HIP's error ", status
        error stop
    end subroutine
end program
