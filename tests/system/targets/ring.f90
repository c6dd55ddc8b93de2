! SPDX-License-Identifier: MIT
! The messages of ring.c.
subroutine advance(peer, step) bind(c)
   use mpi_f08
   use iso_c_binding
   integer(c_int), value :: peer, step
   double precision, save :: out(1000) = 0, in(1000) = 0
   integer, save :: few(30) = 0, others(30)
   type(MPI_Request) :: request
   real :: began, now
   integer :: i

   call cpu_time(began)
   now = began
   do while (now - began < 0.0067)
      out = 0.5*in + 1
      call cpu_time(now)
   end do
   do i = 1, 2
      call MPI_Irecv(in, 1000, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, request)
      call MPI_Send(out, 1000, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD)
      call MPI_Wait(request, MPI_STATUS_IGNORE)
   end do
   call MPI_Send(out, 1000, MPI_DOUBLE_PRECISION, MPI_PROC_NULL, 0, MPI_COMM_WORLD)
   if (mod(step, 4) == 0) call MPI_Sendrecv(few, 30, MPI_INTEGER, peer, 1, others, 30, &
                                            MPI_INTEGER, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
   call MPI_Allreduce(out, in, 3, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD)
end subroutine

program ring
   use mpi_f08
   interface
      subroutine advance(peer, step) bind(c)
         use iso_c_binding
         integer(c_int), value :: peer, step
      end subroutine
   end interface
   integer :: rank, step

   call MPI_Init()
   call MPI_Comm_rank(MPI_COMM_WORLD, rank)
   do step = 0, 99999
      call advance(1 - rank, step)
   end do
   call MPI_Finalize()
end program
