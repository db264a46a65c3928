! The module's own logic. test_installed_library.py builds this against an installed tree.
module recorded
  use, intrinsic :: iso_fortran_env, only: real64
  implicit none
  logical :: cancels = .false.
  integer :: latest_iteration = -1
  character(:), allocatable :: latest_note
contains
  logical function watch(iteration, relative_residual)
    integer, intent(in) :: iteration
    real(real64), intent(in) :: relative_residual
    if (relative_residual >= 0) latest_iteration = iteration
    watch = cancels
  end function

  subroutine listen(level, text)
    integer, intent(in) :: level
    character(*), intent(in) :: text
    if (level >= 0) latest_note = text
  end subroutine
end module

program fortran_module_test
  use, intrinsic :: iso_c_binding, only: c_loc
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use mpi
  use echelon
  use recorded
  implicit none

  type(echelon_solver) :: solver
  integer :: status, rank, ranks, ignored

  if (command_argument_count() > 0) then
    call solver%create_serial("solver: {rtoll: 1}")
    stop
  end if
  call multiplies_every_kind()
  call follows_sections()
  call MPI_Init(ignored)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ignored)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ignored)
  call solves_with_an_empty_rank()
  call MPI_Finalize(ignored)
  if (rank == 0) print "(2a)", "passed with ", echelon_version()

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  ! [[1, 2, 0], [0, 3, 4]] times (1, 10, 100), with no MPI yet.
  subroutine multiplies_every_kind()
    integer, parameter :: p(*) = [1, 3, 5], j(*) = [1, 2, 2, 3], v(*) = [1, 2, 3, 4]
    integer, parameter :: x(*) = [1, 10, 100], y(*) = [21, 430]
    real(real64) :: d(2)
    real(real32) :: s(2, 2)
    complex(real64) :: z(2, 1)
    complex(real32) :: c(2), none(2, 0)
    character(60) :: padded

    padded = "{operation: spmv, reorder: rcm}"
    call solver%create_serial(padded)
    latest_note = ""
    call solver%on_log(listen)
    call solver%set_up(p, j, real(v, real64), columns=3)
    call expect(index(latest_note, "rcm") > 0, "the note that rcm needs a square matrix")
    call solver%multiply(real(x, real64), d)
    call expect(all(d == y), "real64")

    latest_note = ""
    call solver%on_log()
    call solver%set_up(int(p, int64), j, real(v, real32), columns=3, vectors=2)
    call solver%multiply(reshape(real([x, -x], real32), [3, 2]), s)
    call expect(all(s == reshape([y, -y], [2, 2])), "real32")
    call expect(latest_note == "", "a removed log")

    call solver%set_up(int(p, int64), int(j, int64), cmplx(v, 2*v, real64), columns=3_int64)
    call solver%multiply(reshape(cmplx(0, x, real64), [3, 1]), z)
    call expect(all(z(:, 1) == cmplx(-2*y, y, real64)), "complex128")

    call solver%set_up(p - 1, int(j - 1, int64), cmplx(0, v, real32), columns=3_int64, base=0)
    call solver%update(p - 1, int(j - 1, int64), cmplx(v, -v, real32))
    call solver%multiply(cmplx(x, 0, real32), c)
    call expect(all(c == cmplx(y, -y, real32)), "complex64, and the base and width of an update")
    call solver%update(cmplx(v, v, real32))
    call solver%multiply(cmplx(x, 0, real32), c)
    call expect(all(c == cmplx(y, y, real32)), "the width of an update by values")

    call solver%multiply(reshape(c, [3, 0]), none, status)
    call expect(status == ECHELON_BAD_INPUT, "no columns")
    call solver%destroy()
  end subroutine

  subroutine follows_sections()
    type :: cell
      integer :: tag
      real(real64) :: value
    end type
    type(cell) :: cells(2)
    integer :: pattern(2, 3), i
    real(real64), target :: x(4, 3), y(4, 3), expected(4, 3)

    ! [[0, 2], [3, 0]]
    pattern(1, :) = [1, 2, 3]
    pattern(2, :) = [2, 1, 0]
    cells = [cell(7, 3), cell(8, 2)]
    call solver%create_serial("operation: spmv")
    call solver%set_up(pattern(1, :), pattern(2, :2), cells(2:1:-1)%value)

    x = reshape([(i, i=1, 12)], shape(x))
    y = -1
    expected = -1
    call solver%multiply(x(1::2, 1::2), y(4:3:-1, 2:))
    expected(4, 2:) = [6, 22]
    expected(3, 2:) = [3, 27]
    call expect(all(y == expected), "sections of rank 2")
    call solver%multiply(x(2, 2:), cells%value)
    call expect(all(cells%value == [20, 18]) .and. all(cells%tag == [7, 8]), "components")
    call solver%multiply(x(1, :), y(1, :), status)
    call expect(status == ECHELON_BAD_INPUT .and. all(y == expected), "a refused section")

    call solver%multiply(echelon_vectors(rows=2, values=c_loc(x), row_stride=4), &
                         echelon_vectors(rows=2, values=c_loc(y)))
    call expect(all(y(:2, 1) == [10, 3]), "descriptions")
    call solver%destroy()
  end subroutine

  ! tridiag(-1, 2, -1), with the b whose answer is all ones. Rank 1 has no rows.
  subroutine solves_with_an_empty_rank()
    integer, allocatable :: p(:), j(:)
    real(real64), allocatable :: v(:), b(:), x(:), ones(:)
    type(echelon_outcome) :: outcome
    integer :: n, first, rows, row, column

    n = 100*max(ranks - 1, 1)
    first = 100*max(rank - 1, 0) + 1
    rows = merge(0, 100, rank == 1)
    allocate (p(1), source=1)
    allocate (j(0), v(0), b(0), x(rows))
    allocate (ones(rows), source=1.0_real64)
    do row = first, first + rows - 1
      do column = max(row - 1, 1), min(row + 1, n)
        j = [j, column]
        v = [v, merge(2.0_real64, -1.0_real64, column == row)]
      end do
      p = [p, size(j) + 1]
      b = [b, merge(1.0_real64, 0.0_real64, row == 1 .or. row == n)]
    end do

    call solver%on_progress(watch, status)
    call expect(status == ECHELON_BAD_INPUT, "a solver that was destroyed")
    call solver%create(MPI_COMM_WORLD, "solver: {rtoll: 1}", status)
    call expect(status == ECHELON_BAD_INPUT, "a bad option")
    call expect(index(echelon_message(), "rtoll") > 0, "its message")
    call solver%create(MPI_COMM_WORLD, "solver:"//new_line("a")// &
                       "  {method: cg, preconditioner: jacobi, rtol: 1e-12}", status)
    call expect(status == ECHELON_OK, "options on two lines")
    call solver%set_up(p, j, v(2:), status=status)
    call expect(status == ECHELON_BAD_INPUT, "too few values")

    call solver%attach_matrix("preconditioner", p, j, 4*v)
    call solver%set_up(p, j, v)
    call solver%precondition(ones, x)
    call expect(all(x == 0.125), "the preconditioner of another matrix")
    call solver%detach_matrix("preconditioner")
    call solver%attach_vectors("nullspace", ones)
    call solver%detach_vectors("nullspace")

    call solver%set_up(p, j, v)
    call solver%on_progress(watch)
    call solver%solve(b, x)
    outcome = solver%outcome()
    call expect(all(abs(x - 1) < 1e-9), "the answer")
    call expect(outcome%reason == "converged" .and. outcome%iterations > 40, "the outcome")
    call expect(latest_iteration >= 0 .and. latest_iteration <= outcome%iterations, "progress")
    call expect(index(solver%report(), '"jacobi"') > 0, "the report")
    x = 1
    call solver%solve(b, x, x_is_guess=.true.)
    outcome = solver%outcome()
    call expect(outcome%iterations == 0, "a guess")

    call solver%update(2*v, keep_preconditioner=.true.)
    call solver%precondition(ones, x)
    call expect(all(x == 0.5), "a kept preconditioner")
    call solver%update(p, j, 2*v)
    call solver%precondition(ones, x)
    call expect(all(x == 0.25), "an updated preconditioner")

    cancels = rank == ranks - 1
    call solver%solve(b, x, status=status)
    call expect(status == ECHELON_CANCELLED, "a cancelled solve")
    call solver%on_progress()
    call solver%solve(b, x)
    call expect(all(abs(x - 0.5) < 1e-9), "the updated answer")
    call solver%set_options("solver: {max_iterations: 3}")
    call solver%solve(b, x, status=status)
    outcome = solver%outcome()
    call expect(status == ECHELON_NOT_CONVERGED .and. outcome%reason == "limit", "the limit")
    call solver%destroy()
    call solver%destroy()
  end subroutine

end program
