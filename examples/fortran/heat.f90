! Ten implicit steps of the heat equation u_t = u_xx under MPI, with u = 0 at x = 0 and x = 1.
! It follows two rods at once, which start as sin(pi x) and sin(2 pi x).
program heat
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use echelon
  implicit none

  integer, parameter :: n = 999
  real(real64), parameter :: pi = acos(-1.0_real64), h = 1.0_real64/(n + 1), dt = 1e-3_real64
  type(echelon_solver) :: solver
  integer, allocatable :: pointers(:), indices(:)
  real(real64), allocatable :: values(:), u(:, :), previous(:, :)
  real(real64) :: peaks(2)
  integer :: rank, ranks, first, last, i, j, entries, step

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  first = n*rank/ranks + 1
  last = n*(rank + 1)/ranks

  ! This rank's rows of I - dt d2/dx2, with global columns. All counts from 1.
  allocate (pointers(first:last + 1), u(first:last, 2))
  allocate (indices(3*size(u, 1)), values(3*size(u, 1)))
  entries = 0
  pointers(first) = 1
  do i = first, last
    do j = max(i - 1, 1), min(i + 1, n)
      entries = entries + 1
      indices(entries) = j
      values(entries) = merge(1 + 2*dt/h**2, -dt/h**2, j == i)
    end do
    pointers(i + 1) = entries + 1
    u(i, :) = sin([1, 2]*pi*i*h)
  end do

  ! With no `status` argument, a call that fails prints why and stops the program.
  call solver%create(MPI_COMM_WORLD%MPI_VAL, "solver: {accuracy: 1e-10}")
  call solver%set_up(pointers, indices(:entries), values(:entries), vectors=2)
  do step = 1, 10
    previous = u
    call solver%solve(previous, u, x_is_guess=.true.)
  end do
  call solver%destroy()

  call MPI_Reduce(maxval(u, dim=1), peaks, 2, MPI_DOUBLE_PRECISION, MPI_MAX, 0, MPI_COMM_WORLD)
  if (rank == 0) print "(a, 2f20.16)", "peaks:", peaks
  call MPI_Finalize()
end program
