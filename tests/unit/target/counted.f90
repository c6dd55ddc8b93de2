! SPDX-License-Identifier: MIT

! As counted.c.

subroutine from_one(work, n)
  integer, external :: work
  integer, value :: n
  do i = 1, n
    k = work(i + 1)
  end do
end subroutine

subroutine in_memory(work, n)
  integer, external :: work
  integer, value :: n
  do i = 1, n
    k = work(i)
  end do
end subroutine

subroutine global(work, n)
  integer, external :: work
  integer, value :: n
  common /run/ istep, nsteps
  nsteps = n
  do istep = 0, nsteps - 1
    k = work(0)
  end do
end subroutine

subroutine counts_first(work, n)
  integer, external :: work
  integer, value :: n
  i = 0
  do while (i < n)
    i = i + 1
    k = work(i)
  end do
end subroutine

subroutine converges(work, n)
  integer, external :: work
  integer, value :: n
  do i = 1, 10 * n
    if (work(i) /= 0) exit
  end do
end subroutine

subroutine nested(work, n)
  integer, external :: work
  integer, value :: n
  integer, volatile :: nepochs
  nepochs = 4
  m = n / nepochs
  do iepoch = 1, nepochs
    do i = 1, m
      k = work(i + iepoch)
    end do
  end do
end subroutine
